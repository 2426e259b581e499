"""From figures to the tables of docs/speed.md. Every line of a table starts with the name that it belongs to."""

import math
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from .harness import JOBS

PAGE = Path(__file__).resolve().parents[2] / "docs" / "speed.md"
TIMES = "Job | Size | qualitykit, ms | Peers, ms | Work | Ratio | Peak, MB | Peak / table | Growth"
HEADINGS = {"floors": "Job | Size | Peer | Floor | Ratio | Met", "under": "Job | Work | Size (ratio)"}
HEADINGS |= {"functions": TIMES, "panels": TIMES, "commands": TIMES, "first": "First call, s"}
FLOORS = {
    ("pca", 20_000, 86): {"process-improve": 5, "prince": 2},
    ("pca", 1_000_000, 50): {"process-improve": 5, "prince": 2},
    ("ca", 1_000_000): {"prince": 2},
    ("mca", 1_000_000): {"prince": 2},
    ("logistic", 1_000_000, 20): {"statsmodels": 4, "glum": 2, "newton-cholesky": 2, "lbfgs": 2},
    ("machines", 930): {"511 fits": 20},
    ("partition", 50_000, 600): {"rpart": 4, "scikit-learn": 10},
    ("drivers", 1000, 1000): {"10 trees": 1},
    ("MARS", 1511, 19): {"earth": 1},
    ("MARS", 20_000, 20): {"earth": 5},
    ("chains", 1511, 19): {"one by one": 3},
    ("soft_sensor", 20_000, 86): {"ikpls": 1, "scikit-learn": 50},
    ("score", 1, 50): {"scikit-learn": 2},
    ("compare_charts", 10_000): {"NumPy loop": 20},
    ("read", 1_000_000, 50): {"read_csv": 0.83, "to_numeric": 3},
    ("panels", 10_051): {"recipe": 10},
    ("panels", 1_000_000): {"recipe": 30},
    ("commands",): {"import pandas": 1},
}
LIBRARIES = "numpy pandas numba scikit-learn statsmodels glum prince process-improve ikpls"


def figure(value):
    return f"{value:,.0f}" if value >= 20 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def judged(value, most):
    return figure(value) + " ✗" * (value > most)


def tables(name, first, rows):
    """The lines of each table for one name."""
    lines, slow, earlier = {table: [] for table in HEADINGS}, {}, {}
    for what, size, work, seconds, peak, table_bytes, peers in rows:
        shape, floors = " × ".join(f"{n:,}" for n in size), FLOORS.get((name, *size), {})
        ratios = {peer: theirs / seconds for peer, (theirs, _) in peers.items()}
        for peer in (peer for peer in ratios if peer in floors):
            met = "yes" if ratios[peer] >= floors[peer] else "**no**"
            lines["floors"].append([what, shape, peer, str(floors[peer]), figure(ratios[peer]), met])
        if (ratio := min(ratios.values(), default=math.inf)) < 2:
            slow.setdefault((what, work), []).append(f"{shape} ({ratio:.2f})")
        n, (fewer, before) = size[0] if size else 0, earlier.get((what, *size[1:]), (0, 0))
        earlier[what, *size[1:]] = n, seconds
        cells = [
            ", ".join(f"{p} {figure(1000 * s)}{' (scaled)' * scaled}" for p, (s, scaled) in peers.items()),
            peers and work,
            peers and figure(ratio),
            table_bytes and f"{peak / 1e6:,.0f}",
            table_bytes and peak > 20e6 and judged(peak / table_bytes, 3),
            0 < 5 * fewer <= n and judged((seconds / before) ** (1 / math.log10(n / fewer)), 15),
        ]
        table = name if name in HEADINGS else "functions"
        lines[table].append([what, shape, figure(1000 * seconds), *(cell or "–" for cell in cells)])
    lines["under"] = [[*key, ", ".join(sizes)] for key, sizes in slow.items()]
    lines["first"] = [[figure(first)]] * (name not in HEADINGS)
    return {table: [f"| `{name}` | {' | '.join(cells)} |" for cells in lines[table]] for table in lines}


def between(text, marker):
    return re.search(rf"(?<=<!-- {marker} -->\n).*?(?=<!-- end -->)", text, re.DOTALL)


def write(parts):
    """Puts the lines of each of `parts` after its marker."""
    text = PAGE.read_text("utf-8")
    for marker, lines in parts.items():
        start, end = between(text, marker).span()
        text = text[:start] + "\n".join(["", *lines, "", ""]) + text[end:]
    PAGE.write_text(text, "utf-8")


def update(name, new):
    """Replaces the lines of `name`, and leaves the others."""
    text, cpu = (
        PAGE.read_text("utf-8"),
        re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text()),
    )
    versions = ", ".join(f"{library} {version(library)}" for library in LIBRARIES.split())
    machine = f"{os.cpu_count()} cores of {cpu[1] or platform.machine()}, Python {platform.python_version()}"
    parts = {"hardware": [f"Measured on {machine}, {versions}."]}
    for marker, heading in HEADINGS.items():
        old = [line for line in between(text, marker)[0].splitlines() if line.startswith("| `")]
        lines = [line for line in old if line.split("`")[1] in JOBS.keys() - {name}] + new[marker]
        lines.sort(key=lambda line: list(JOBS).index(line.split("`")[1]))
        parts[marker] = [f"| Name | {heading} |", "|" + "---|" * (heading.count("|") + 2), *lines]
    write(parts)
