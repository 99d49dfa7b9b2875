compared = Stage(*plan.targets("compare"))
reported = Stage(*plan.targets("report"))
checked = Stage(*plan.targets("check"))


rule compare:
    input:
        compared.needs,
    output:
        compared.target,
        report(f"{ROOT}/tables/runs.csv", caption="../report/runs.rst", category="Tables"),
        report(f"{ROOT}/tables/validation.csv", caption="../report/validation.rst", category="Tables"),
        report(f"{ROOT}/tables/comparisons.csv", caption="../report/comparisons.rst", category="Tables"),
        report(f"{ROOT}/tables/status.csv", caption="../report/status.rst", category="Tables"),
    log:
        f"{ROOT}/logs/compare.log",
    conda:
        ENVIRONMENT
    threads: compared.threads
    resources:
        **compared.resources(),
    params:
        job=compared.job,
    script:
        "../scripts/run_stage.py"


rule report:
    input:
        reported.needs,
    output:
        reported.target,
        report(f"{ROOT}/report/index.html", caption="../report/page.rst", category="Report"),
        report(directory(f"{ROOT}/report/figures"), patterns=["{figure}.png"], category="Figures"),
        directory(f"{ROOT}/report/tables"),
    log:
        f"{ROOT}/logs/report.log",
    conda:
        ENVIRONMENT
    threads: reported.threads
    resources:
        **reported.resources(),
    params:
        job=reported.job,
    script:
        "../scripts/run_stage.py"


# A diverged run is an error, but only once the report has covered the others.
rule check:
    input:
        checked.needs,
    output:
        checked.target,
    log:
        f"{ROOT}/logs/check.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: checked.threads
    resources:
        **checked.resources(),
    params:
        job=checked.job,
    script:
        "../scripts/run_stage.py"
