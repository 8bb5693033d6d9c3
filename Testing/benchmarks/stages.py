"""The library's stages, as the command and the panels' jobs run them. `speed.py` runs this.

Usage: stages.py library|network PATIENT
"""

from stopwatch import run, timed

from aortaflow.core.threads import tune_own_process


def library(patient, scratch):
    with timed("imports"):
        from aortaflow.anatomy.regions import find_anatomy
        from aortaflow.anatomy.wall_surface import build_wall
        from aortaflow.corrections.prepare import prepare
        from aortaflow.haemodynamics.parameters import ShearParameters
        from aortaflow.haemodynamics.wss.estimate import wall_shear
        from aortaflow.io.reading import read_exam
        from aortaflow.results.analysis import analyse
        from aortaflow.results.export import write_results
        from aortaflow.segmentation.draft import segment
        from aortaflow.segmentation.parameters import SegmentationParameters

    with timed("read"):
        exam = read_exam(patient / "exam")
    with timed("correct"):
        prepared = prepare(exam, in_place=True)
    with timed("level set"):
        segment(prepared, SegmentationParameters(method="level-set"))
    with timed("U-Net"):
        mask = segment(prepared)
    anatomy = find_anatomy(mask)  # the checks have traced it
    for estimator in ("parabola", "fit"):
        with timed(estimator):
            wall_shear(prepared.exam, build_wall(mask, anatomy), mask, ShearParameters(estimator=estimator))
    with timed("all measurements"):
        analysis = analyse(prepared, mask)
    with timed("files"):
        write_results(analysis, scratch, report=False)


def network(patient, scratch):
    import torch

    from aortaflow.corrections.prepare import open_exam
    from aortaflow.segmentation.unet.features import Features
    from aortaflow.segmentation.unet.inference import probabilities
    from aortaflow.segmentation.unet.model import Model, pad
    from aortaflow.training.network import PAPER, UNet

    prepared, _ = open_exam(patient / "exam", {})
    with timed("one frame"):
        probabilities(prepared, "flow", [prepared.frame])
    model = Model("flow")
    features = Features(prepared.exam, prepared.systolic_frame, model.description.spacing_mm)
    channels = features.channels(model.description.channels, prepared.frame)
    with timed("ours alone, whole image"):
        model(channels)
    image = torch.from_numpy(pad(prepared.exam.magnitude[prepared.frame][None])[0][None])
    published = UNet(PAPER, ("magnitude",)).eval()
    with torch.no_grad(), timed("the paper's, in torch"):
        published(image)


if __name__ == "__main__":
    tune_own_process()
    run(library, network)
