"""The transport engine against its peers, on problems made from real texts."""

import sys
from pathlib import Path

import ot
from threadpoolctl import threadpool_limits

from benchmarks.common import data_parser, hardware, markdown_table
from benchmarks.metrics import static_vectors
from benchmarks.transport import solvers, vectors
from benchmarks.transport.solvers import OURS, POT, Figures
from benchmarks.transport.workloads import SIZES, Workload, load
from textmetrics import _native

PLOT = Path(__file__).parents[2] / "docs" / "results" / "transport.svg"
SOLVERS = {
    "Exact": solvers.exact,
    f"Sinkhorn, reg {solvers.REG}, tolerance {solvers.TOL:g}": solvers.entropic,
}


def show(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{markdown_table([title, *header], rows)}", flush=True)


def micros(value: float) -> str:
    return f"{value:,.{int(value < 100)}f}"


def show_solver(title: str, columns: list[str], sizes: list[Figures]) -> None:
    times = [size.micros for size in sizes]
    rows = [[name, *(micros(size[name]) for size in times)] for name in times[0]]
    rows.append(["**Speed over POT in a loop**", *(f"**{t[POT] / t[OURS]:.1f}×**" for t in times)])
    rows.append(["Two threads over one", *(f"{size.two_threads:.2f}×" for size in sizes)])
    rows.append(["Two unrelated calls over one", *(f"{size.two_calls:.2f}×" for size in sizes)])
    rows.append(["Cores busy on two threads", *(f"{size.cores_busy:.2f}" for size in sizes)])
    show(f"{title}: µs a problem", columns, rows)


def show_vectors(folder: Path, columns: list[str], works: list[Workload]) -> None:
    peak = vectors.gemm_peak()
    speeds, fused = zip(*map(vectors.cost_kernel, works), strict=True)
    rows = [
        ["Cost kernel, GFLOP/s", *(f"{speed:.0f}" for speed in speeds)],
        [f"Share of the GEMM peak, {peak:.0f} GFLOP/s", *(f"{s / peak:.0%}" for s in speeds)],
        ["`mover_distance`, µs a problem", *map(micros, fused)],
    ]
    show("From 768 float32 dimensions", columns, rows)

    rows = []
    for k in (1, 5):
        pairs, solved, fast, slow = vectors.search(works[0], k)
        rows.append([f"k = {k}", f"{solved:,} of {pairs:,}", f"{fast:.2f}", f"{slow:.2f}"])
    show("`nearest`, sentences", ["Problems solved", "Seconds", "Seconds for all pairs"], rows)

    if sys.platform == "linux":
        runs = {count: vectors.growth(folder, count) for count in (20_000, 200_000)}
        rows = [[f"{n:,}", f"{s:.2f}", f"{mb:.1f}", f"{c:,.0f}"] for n, (s, mb, c) in runs.items()]
        show("Pairs of sentences", ["Seconds", "Peak MB added", "MB of all cost matrices"], rows)


def plot(results: dict[str, list[Figures]], columns: list[str], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure((9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (title, sizes) in zip(panels, results.items(), strict=True):
        times = [size.micros for size in sizes]
        names = [OURS, POT, list(times[0])[-1]]
        for place, colour in enumerate(("#0072b2", "#e69f00", "#999999")):
            heights = [size[names[place]] for size in times]
            positions = [index + 0.28 * (place - 1) for index in range(len(times))]
            label = names[place].replace("`", "")
            bars = axes.bar(positions, heights, 0.26, color=colour, label=label, log=True)
            axes.bar_label(bars, [micros(height) for height in heights], fontsize=7)
        axes.set_xticks(range(len(columns)), [column.replace(", ", "\n") for column in columns])
        axes.set(title=title, ylim=(1, 1e6))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8, loc="upper left", ncols=3)
    panels[0].set_ylabel("µs a problem, one thread (log scale)")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "transport"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--plot", type=Path, default=PLOT, help="where to write the plot")
    args = parser.parse_args()
    works = [load(args.data, size) for size in SIZES]
    columns = [f"{size.title()}, {work.shape}" for size, work in zip(SIZES, works, strict=True)]
    print(f"{hardware()}, {_native.isa()}, POT {ot.__version__}")
    results = {}
    with threadpool_limits(1):
        for title, measure in SOLVERS.items():
            results[title] = [measure(work) for work in works]
            show_solver(title, columns, results[title])
        plot(results, columns, args.plot)
        show_vectors(args.data, columns, works)
    print(f"\n{static_vectors.table(args.data)}")


if __name__ == "__main__":
    main()
