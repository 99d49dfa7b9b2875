downloaded = Stage("resources/{name}")
prepared = Stage(f"{ROOT}/data/{{name}}/result.json{{again}}")


rule fetch:
    input:
        plan.targets("fetch"),


# On the submit host: compute nodes often have no internet.
rule download:
    input:
        downloaded.needs,
    output:
        downloaded.target,
    log:
        f"{ROOT}/logs/fetch/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: downloaded.threads
    resources:
        **downloaded.resources(),
    params:
        job=downloaded.job,
    script:
        "../scripts/run_stage.py"


rule prepare:
    input:
        plan.targets("prepare"),


rule prepare_data:
    input:
        prepared.needs,
    output:
        prepared.target,
    log:
        f"{ROOT}/logs/prepare/{{name}}{{again}}.log",
    conda:
        ENVIRONMENT
    threads: prepared.threads
    resources:
        **prepared.resources(),
    params:
        job=prepared.job,
    script:
        "../scripts/run_stage.py"
