from snakemake.utils import min_version

min_version("9.27")


# Snakemake would merge --configfile into the first run's settings. A study inherits none of them.
if workflow.is_main_process and not workflow.overwrite_configfiles:

    configfile: "config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/views.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        plan.targets("compare", "report", "check"),
        [plan.jobs[run].target for run in plan.reported_runs()],


onsuccess:
    forget()
    if Path(*plan.results("report")).exists():
        logger.info(f"The report is {ROOT}/report/index.html")
