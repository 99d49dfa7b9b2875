pretrained = Stage(f"{ROOT}/circuits/{{name}}/result.json{{again}}")
laid_out = Stage(f"{ROOT}/views/{{name}}/result.json{{again}}")
sharded = Stage(f"{ROOT}/views/{{name}}/shard-{{shard}}.json{{again}}")


rule pretrain:
    input:
        plan.targets("pretrain"),


rule pretrain_circuit:
    input:
        pretrained.needs,
    output:
        pretrained.target,
    log:
        f"{ROOT}/logs/pretrain/{{name}}{{again}}.log",
    conda:
        ENVIRONMENT
    threads: pretrained.threads
    resources:
        **pretrained.resources(),
    params:
        job=pretrained.job,
    script:
        "../scripts/run_stage.py"


rule fisher:
    input:
        plan.targets("fisher"),


rule lay_out_views:
    input:
        laid_out.needs,
    output:
        laid_out.target,
    log:
        f"{ROOT}/logs/fisher/{{name}}{{again}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: laid_out.threads
    resources:
        **laid_out.resources(),
    params:
        job=laid_out.job,
    script:
        "../scripts/run_stage.py"


rule fisher_shard:
    input:
        sharded.needs,
    output:
        sharded.target,
    log:
        f"{ROOT}/logs/fisher/{{name}}-{{shard}}{{again}}.log",
    conda:
        ENVIRONMENT
    threads: sharded.threads
    resources:
        **sharded.resources(),
    params:
        job=sharded.job,
    script:
        "../scripts/run_stage.py"
