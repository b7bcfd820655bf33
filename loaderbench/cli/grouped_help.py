"""Help that lists a command's options by topic, the everyday ones first."""

from typing import Any

from typer.core import TyperCommand

TOPICS = {
    "Everyday": "loaders data workload measure step target repeats limit out as_json help",
    "Cost": "price instance",
    "Tuning": "tune budget tune_fidelity",
    "CI and long runs": "preset config resume timeout cache_dir",
    "Remote storage, GPUs and ranks": "storage device nproc",
    "Several nodes, as in torchrun": (
        "nnodes rdzv_endpoint rdzv_backend rdzv_id node_rank master_addr master_port local_addr"
    ),
    "What is measured": "thresholds to_end inference window page_cache seed audit images",
}


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {option.name: option.get_help_record(ctx) for option in self.get_params(ctx)}
        for topic, names in TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([records[name] for name in names.split()])
