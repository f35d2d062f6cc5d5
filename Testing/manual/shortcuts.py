"""Make the manual's examples quick, and keep every check that could show one to be wrong.

The commands and verbs are the real ones, so options, settings and input files are checked as a
user's would be. Only the slow work underneath is made smaller, done once, or replaced:

- The sample knees are coarse.
- `auto` runs once for each scan and its settings. Any other method gives the exact labels.
- Training gives the method's built-in model, and a batch lists its cases without working on them.
- `measure` and `compare` run once. Later calls read their inputs, and get that first result.
- A cross-validation scores its first scan, and the others get those scores.
- Slicer's actions call the engine in this process, where all that holds too.
"""

import functools
import inspect
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import joblib
import numpy as np

import kneecart
from kneecart.image.orientation import upright
from kneecart.io.label_files import read_labels
from kneecart.io.model_file import Model, read_model
from kneecart.labels.structures import BONES, BONES_AND_PLATES
from kneecart.localise.search import locate
from kneecart.localise.side import side_of_labels
from kneecart.methods.auto import method as auto
from kneecart.methods.base import Prediction
from kneecart.methods.extras import Extras, Surface
from kneecart.methods.table import Method
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import silent
from kneecart.quality.plausibility import check_result
from kneecart.settings import build_settings
from kneecart.shape.surfaces import extract_surface
from kneecart.simulate.scans import Protocol
from kneecart.workflows import sample
from kneecart.workflows.batch import pools
from kneecart.workflows.batch.worker import DONE
from kneecart.workflows.child_process import run_in_child
from kneecart.workflows.crossval import trial

COARSE = functools.partial(Protocol, voxel=(1.0, 1.0, 1.8), field_of_view=(112, 120, 104))


@contextmanager
def shortcuts():
    samples = {}
    stand_ins = {
        sample.sample_knee: remembered(
            sample.sample_knee, lambda seed, side, sequence, **_: (seed, side, sequence), samples
        ),
        locate: remembered(locate, lambda image, **_: contents(image)),
        auto.segment: remembered(
            auto.segment, lambda knee, settings, **_: (contents(knee.image), settings)
        ),
        check_result: remembered(
            check_result, lambda labels, structures, **_: (contents(labels), structures)
        ),
        side_of_labels: remembered(
            side_of_labels, lambda labels, **sides: (contents(labels), *sides.values())
        ),
        kneecart.measure: measuring_once(kneecart.measure, ["labels"], ["image"]),
        kneecart.compare: measuring_once(
            kneecart.compare, ["baseline", "followup"], ["baseline_image", "followup_image"]
        ),
        # Two objects, so that each can be put back.
        pools.run_locally: functools.partial(skip_tasks),
        pools.run_on_cluster: functools.partial(skip_tasks),
        run_in_child: run_here,
    }
    functions = property(lambda method: quick_functions(method, samples))
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(sample, "Protocol", COARSE))
        stack.enter_context(mock.patch.object(Method, "functions", functions))
        scoring_once = remembered(trial.score_case, lambda **_: None)
        stack.enter_context(mock.patch.object(trial, "score_case", scoring_once))
        for function, stand_in in stand_ins.items():
            rebind(function, stand_in)
            stack.callback(rebind, stand_in, function)
        yield


def rebind(old, new):
    """In every module of ours that has imported it."""
    for module_name, module in list(sys.modules.items()):
        if module_name.lower().startswith("knee"):
            vars(module).update({name: new for name, value in vars(module).items() if value is old})


def arguments_of(function, args, kwargs):
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


def contents(volume):
    return joblib.hash([np.ascontiguousarray(volume.array), volume.affine.round(3) + 0])


def remembered(function, key_of, results=None):
    results = {} if results is None else results

    @functools.wraps(function)
    def stand_in(*args, **kwargs):
        key = key_of(**arguments_of(function, args, kwargs))
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return stand_in


def measuring_once(verb, label_arguments, scan_arguments):
    results = []

    @functools.wraps(verb)
    def stand_in(*args, **kwargs):
        if not results:
            results.append(verb(*args, **kwargs))
            return results[0]
        given = arguments_of(verb, args, kwargs)
        build_settings(MeasureSettings, given["settings"])
        for name in label_arguments:
            if not isinstance(given[name], kneecart.Segmentation):
                read_labels(given[name], given["scheme"])
        for name in scan_arguments:
            if given[name] is not None:
                kneecart.read_scan(given[name])
        if given["output"]:
            results[0].save(given["output"], meshes=False)
        return results[0]

    return stand_in


def quick_functions(method, samples):
    def segment(knee, model, settings, progress):
        labels = exact_labels(knee.image, samples)
        labels = labels * np.isin(labels, BONES_AND_PLATES)
        extras = quick_extras(knee.image.with_array(labels), settings)
        return Prediction(labels, BONES_AND_PLATES, extras)

    def train(cases, settings, seed, progress, **_):
        return read_model(method.builtin_model)

    return SimpleNamespace(segment=auto.segment if method.name == "auto" else segment, train=train)


def quick_extras(labels, settings):
    """Those that the settings ask for: an empty graph, and the bones' rough surfaces."""
    graph = Model("logismos-graph") if getattr(settings, "keep_graph", False) else None
    surfaces = []
    for bone in BONES if getattr(settings, "surfaces", False) else ():
        mesh = extract_surface(labels.with_array(labels.array == bone), 3.0)
        surfaces += [Surface(bone, mesh), Surface(bone, mesh, with_cartilage=True)]
    return Extras(surfaces=tuple(surfaces), graph=graph)


def exact_labels(image, samples):
    """Those of the sample knee that this upright right knee was made from."""
    knees = [[upright(volume, side) for volume in pair] for (_, side, _), pair in samples.items()]
    likeness = [np.corrcoef(scan.array.ravel(), image.array.ravel())[0, 1] for scan, _ in knees]
    return knees[np.argmax(likeness)][1].array


def skip_tasks(tasks, *_):
    for task in tasks:
        yield task, DONE


def run_here(call, progress=silent, **_):
    return call.function(*call.args, **call.kwargs, progress=progress)
