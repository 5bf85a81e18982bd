"""Write spec.md and metrics.md from the code: python docs/reference.py"""

import json
import re
from pathlib import Path

from reportgen.evaluation.findings.kinds import KINDS
from reportgen.metrics import METRICS
from reportgen.spec import Spec

GENERATED = "<!-- Written by docs/reference.py. -->"
SPEC_INTRODUCTION = """\
A spec is a YAML 1.2 file. It needs `task`, `data`, `truth` and either `models` or `models_by`. An unknown or repeated
key is an error, and labels and names stay text as typed (`no`, `01`).

```yaml
title: Churn model against production
task: binary
data: {path: predictions.csv, where: {split: test}}
tuning_data: {path: predictions.csv, where: {split: validation}}
truth: churned
id: customer
models:
  production: {score: p_linear, threshold: 0.3}
  forest: {score: p_forest, threshold: {minimize: expected_cost}}
baseline: production
costs: {fp: 1, fn: 5}
acceptable: {recall: 0.6}
slices: [region, {column: spend, bins: 3}]
gates:
  - {metric: mcc, min: 0.2}
  - {metric: average_precision, min_gain: 0}
decision: {model: forest, reason: It finds more of the customers who leave.}
```"""


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (head, ["---"] * len(head), *rows)]
    return "\n".join(f"| {line} |" for line in lines)


def key_row(name: str, field: dict, required: bool) -> list[str]:
    notes = [field["description"]]
    for option in field.get("anyOf", [field]):
        if "enum" in option or "const" in option:
            notes.append(f"Takes {' or '.join(f'`{value}`' for value in option.get('enum') or [option['const']])}.")
    parts = dict.fromkeys(re.findall(r"#/\$defs/(\w+)", json.dumps(field)))
    notes += [f"See [{part}](#{part.lower()})." for part in parts]
    default = field.get("default")
    shown = "" if default is None or isinstance(default, dict | list) else f"`{str(default).lower()}`"
    return [f"`{name}`", "required" if required else shown, " ".join(notes)]


def spec_page() -> list[str]:
    schema = Spec.model_json_schema()
    blocks = ["# The spec", SPEC_INTRODUCTION]
    for title, part in {"Top level": schema, **schema["$defs"]}.items():
        rows = [key_row(name, field, name in part.get("required", [])) for name, field in part["properties"].items()]
        blocks += [f"## {title}", part["description"], table(["Key", "Default", "Meaning"], rows)]
    return blocks


def metrics_page() -> list[str]:
    blocks = [
        "# Metrics and findings",
        "Gates and the record use these keys. [Statistics](statistics.md) has the methods.",
    ]
    for task, metrics in METRICS.items():
        rows = [
            [
                f"`{m.key}`",
                m.meaning,
                f"`{m.notation}`" if m.notation else "",
                m.better or "",
                "yes" if m.scale else "no",
            ]
            for m in metrics.values()
        ]
        blocks += [f"## {task.capitalize()}", table(["Key", "Meaning", "Formula", "Better", "Interval"], rows)]
    rows = [[f"`{code}`", kind.severity, f"{kind.title}. {kind.why}", kind.advice] for code, kind in KINDS.items()]
    return [*blocks, "## Findings", table(["Code", "Severity", "Meaning", "What to do"], rows)]


def pages() -> dict[Path, str]:
    made = {"spec.md": spec_page(), "metrics.md": metrics_page()}
    return {Path(__file__).with_name(name): "\n\n".join([GENERATED, *blocks]) + "\n" for name, blocks in made.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
