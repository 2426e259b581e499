"""Runs inside a Jupyter kernel, so that widget messages and pictures are really serialised and sent."""

from statistics import median
from time import perf_counter

from recipes import recipe, runs

import qualitykit as qk

CHANGES = {
    "pca components": (lambda controls: controls["Components"].dial.slider, [3, 4, 5, 6, 2]),
    "pca axes": (lambda controls: controls["Axes: across, up"].up, [3, 4, 5, 6, 2]),
    "ca axes": (lambda controls: controls["Axes: across, up"].up, [3, 4, 5, 6, 2]),
    "logistic cut-off": (lambda controls: controls["Cut-off"].dial.slider, [30, 40, 50, 70, 80]),
    "partition depth": (lambda controls: controls["Depth"].dial.slider, [2, 1, 2, 3, 4, 3]),
}


def milliseconds(widget, values, finished):
    times = []
    for value in values * 4:
        start = perf_counter()
        widget.value = value
        finished()
        times.append(1000 * (perf_counter() - start))
    return median(times)


def compare():
    bench, times = qk.workbench(runs, "breaks", above=25), {}
    for change in CHANGES:
        bench.show(change.split()[0]).wait()
    for change, (control, values) in CHANGES.items():
        panel, usual = bench.show(change.split()[0]), recipe(change)
        theirs = milliseconds(usual.children[0], values, lambda: None)
        times[change] = milliseconds(control(panel.controls), values, panel.wait), theirs
        assert panel.result and not usual.out.outputs
    return times
