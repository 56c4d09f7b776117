"""The Markdown table of online results."""

from dataclasses import dataclass

from bench.report import VERDICTS, machine, table_head, table_line

HEADER = ("workload", "measure", "tilesaw", "against", "target", "")


@dataclass(frozen=True)
class Figure:
    name: str
    measure: str
    tilesaw: str
    against: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        return table_line((self.name, self.measure, self.tilesaw, self.against, self.target, VERDICTS[self.met]))


def heading() -> str:
    return (
        f"{machine()} Servers share the cores with their load. Latency counts from a request's scheduled time, "
        f"and keys are uniformly random.\n\n{table_head(HEADER)}"
    )
