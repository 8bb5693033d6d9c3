"""The library's stages, as the command and the panels' jobs run them. `speed.py` runs this.

Usage: stages.py library|network PATIENT
"""

from stopwatch import run, timed

from AortaFlowSegLib.threads import tune_own_process


def library(patient, scratch):
    with timed("imports"):
        from AortaFlowSegLib.anatomy.regions import find_anatomy
        from AortaFlowSegLib.formats.reading import read_exam
        from AortaFlowSegLib.preparation.prepare import prepare
        from AortaFlowSegLib.segmentation.parameters import SegmentationParameters
        from AortaFlowSegLib.segmentation.segment import segment
        from AortaFlowWSSLib.analysis import analyse
        from AortaFlowWSSLib.export.results import write_results
        from AortaFlowWSSLib.shear.estimate import wall_shear
        from AortaFlowWSSLib.shear.parameters import ShearParameters
        from AortaFlowWSSLib.wall import build_wall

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

    from AortaFlowSegLib.opening import open_exam
    from AortaFlowSegLib.segmentation.unet.features import Features
    from AortaFlowSegLib.segmentation.unet.inference import probabilities
    from AortaFlowSegLib.segmentation.unet.model import Model, pad
    from AortaFlowSegLib.training.network import PAPER, UNet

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
