trained = Stage(f"{ROOT}/runs/{{name}}/result.json{{again}}")


rule train:
    input:
        plan.targets("train"),


# The checkpoint is no output: Snakemake deletes outputs when a job starts.
rule train_run:
    input:
        trained.needs,
    output:
        trained.target,
    log:
        f"{ROOT}/logs/train/{{name}}{{again}}.log",
    conda:
        ENVIRONMENT
    threads: trained.threads
    resources:
        **trained.resources(),
    params:
        job=trained.job,
    script:
        "../scripts/run_stage.py"
