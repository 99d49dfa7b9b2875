pretrained = Stage(f"{ROOT}/circuits/{{name}}/result.json")
laid_out = Stage(f"{ROOT}/views/{{name}}/result.json")
sharded = Stage(f"{ROOT}/views/{{name}}/shard-{{shard}}.json")


rule pretrain:
    input:
        plan.results("pretrain"),


rule pretrain_circuit:
    input:
        pretrained.needs,
    output:
        pretrained.result,
    log:
        f"{ROOT}/logs/pretrain/{{name}}.log",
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
        plan.results("fisher"),


rule lay_out_views:
    input:
        laid_out.needs,
    output:
        laid_out.result,
    log:
        f"{ROOT}/logs/fisher/{{name}}.log",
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
        sharded.result,
    log:
        f"{ROOT}/logs/fisher/{{name}}-{{shard}}.log",
    conda:
        ENVIRONMENT
    threads: sharded.threads
    resources:
        **sharded.resources(),
    params:
        job=sharded.job,
    script:
        "../scripts/run_stage.py"
