"""The contour on screen: the stored segmentation, or a preview of changed settings in its place."""

from collections.abc import Callable
from dataclasses import replace

import qt
from slicer.i18n import tr as _

from aortaflow.core.errors import InputError
from aortaflow.core.mask import Mask
from aortaflow.corrections.prepared import Prepared
from aortaflow.jobs.piecework import in_turns
from aortaflow.segmentation.draft import Draft
from AortaFlowSegLib.panel.messages import on
from AortaFlowSegLib.panel.packages import ensure_method
from AortaFlowSegLib.panel.runner import JobRunner, with_prepared
from AortaFlowSegLib.panel.tasks import draft_and_mask, finish_draft
from AortaFlowSegLib.scene import views
from AortaFlowSegLib.scene.flows import current_flow
from AortaFlowSegLib.scene.masks import mask_of
from AortaFlowSegLib.scene.nodes import Node, set_visible
from AortaFlowSegLib.scene.preparations import Preparation
from AortaFlowSegLib.scene.provenance import provenance_of
from AortaFlowSegLib.scene.recipes import Recipe
from AortaFlowSegLib.scene.segmentations import (
    FILL_OPACITY,
    Overlay,
    current_segmentation,
    moving_frames,
    store_mask,
)
from AortaFlowSegLib.scene.segments import with_surface

PREVIEW_COLOUR = (1.0, 0.82, 0.25)
# A slider or a plane that has rested this long gets its clean-up, as if released.
REST_MS = 500


class Contour:
    def __init__(
        self, runner: JobRunner, side_runner: Callable[[], JobRunner], changed: Callable[[], None]
    ) -> None:
        self._runner, self._changed = runner, changed
        self._sketcher, self._cleaner = side_runner(), side_runner()
        self._draft: tuple[Preparation, Draft] | None = None
        self._overlay = Overlay(_("Preview"))
        self._previewed: Recipe | None = None  # None while the preview lacks its clean-up
        self._cleaned: Mask | None = None  # the last preview that had its clean-up
        self._hidden: Node | None = None
        self._dragging = False
        self.preview: Mask | None = None
        self.problem = ""  # why the present settings give no contour
        self._rest_timer = qt.QTimer()
        self._rest_timer.setSingleShot(True)
        on(self._rest_timer, "timeout()", self._rested)

    @property
    def draft(self) -> Draft | None:
        """The cached draft, if it was made from the current exam with the current corrections and frame."""
        flow = current_flow()
        if self._draft and not (flow and self._draft[0] == Preparation.of(flow)):
            self._draft = None
        return self._draft[1] if self._draft else None

    @property
    def waiting(self) -> bool:
        return self._dragging or self._rest_timer.isActive() or self._cleaner.busy

    @property
    def sketching(self) -> bool:
        return self._sketcher.busy

    @property
    def rough(self) -> bool:
        """Whether the preview still lacks its clean-up, and so may hold more than the aorta."""
        return self.preview is not None and self._previewed is None

    def shown(self) -> Mask:
        """The last contour on screen that was not rough."""
        return self._cleaned or mask_of(current_segmentation(current_flow()))

    def segment(self) -> None:
        """Segment with the present settings, store the result and turn the views to it."""
        recipe = Recipe.of(current_flow())

        def finished(mask: Mask) -> None:
            through = self.draft.prepared.ascending_point if self.draft else None
            self._store(mask, recipe, lambda: views.look_at(mask, through))

        self._stop()
        self._run(recipe, finished)

    def dragged(self) -> None:
        """A slider is moving. Events that pile up during one redraw lead to only one more."""
        self._cleaner.cancel()
        self._cleaner.expect_job()
        self._dragging = True
        self.update_at_rest()
        if not self._sketcher.busy:
            self._sketch()

    def update_at_rest(self) -> None:
        self._rest_timer.start(REST_MS)

    def update(self) -> None:
        """Preview the present settings, unless nothing is stored yet or they are the stored contour's own."""
        self._stop()
        recipe = self._changed_recipe()
        if recipe is None:
            self.drop_preview()
        elif recipe == self._previewed:
            return
        elif draft := self._serving(_one_frame(recipe)):
            self._clean_up(draft, recipe)
        else:
            self.drop_preview()
            self._run(_one_frame(recipe), lambda mask: self._show(mask, recipe))

    def apply(self, then: Callable[[], object] = lambda: None) -> None:
        """Store the preview, if there is one, and go on."""
        if self._runner.busy:
            return
        if self.problem and not self.waiting:
            raise InputError(self.problem)
        recipe = self._changed_recipe() if self.waiting or self.preview else None
        self._stop()
        if recipe is None:
            self.drop_preview()
            then()
        elif self.preview and recipe == self._previewed and not recipe.segmentation.all_frames:
            self._store(self.preview, recipe, then)
        else:
            self._run(recipe, lambda mask: self._store(mask, recipe, then))

    def discard(self) -> None:
        """Go back to the stored contour and the settings that made it."""
        flow = current_flow()
        made = provenance_of(current_segmentation(flow))
        if made and made.recipe:
            replace(made.recipe, preparation=Recipe.of(flow).preparation).restore(flow)
        self.drop_preview()

    def drop_preview(self) -> None:
        self._stop()
        set_visible(self._hidden, True)
        self._overlay.remove()
        self.preview, self._previewed, self._hidden, self.problem = None, None, None, ""
        self._cleaned = None
        self._changed()

    def forget(self) -> None:
        self.drop_preview()
        self._sketcher.cancel()
        self._draft = None

    def _changed_recipe(self) -> Recipe | None:
        """The present settings, if there is a stored contour and they are not its own."""
        flow = current_flow()
        node = current_segmentation(flow) if flow else None
        if node is None:
            return None
        recipe, made = Recipe.of(flow), provenance_of(node)
        return None if made and made.recipe and made.recipe.contour == recipe.contour else recipe

    def _clean_up(self, draft: Draft, recipe: Recipe) -> None:
        parameters = _one_frame(recipe).segmentation

        def refused(error: InputError) -> None:
            self._show(draft.sketch(parameters), None)
            self.problem = str(error)

        self._cleaner.start(
            finish_draft,
            draft,
            parameters,
            recipe.edits,
            then=lambda mask: self._show(mask, recipe),
            refused=refused,
            needs=[current_flow()],
        )

    def _serving(self, recipe: Recipe) -> Draft | None:
        draft = self.draft
        return draft if draft and draft.serves(recipe.segmentation) else None

    def _run(self, recipe: Recipe, then: Callable[[Mask], None]) -> None:
        ensure_method(recipe.segmentation.method)
        flow = current_flow()
        preparation, draft = Preparation.of(flow), self._serving(recipe)

        def finished(result: tuple[Draft, Mask]) -> None:
            if flow is current_flow():
                self._draft = preparation, result[0]
                then(result[1])

        def start(prepared: Prepared) -> None:
            arguments = (prepared, recipe.segmentation, recipe.edits, draft)
            self._runner.start(draft_and_mask, *arguments, then=finished, needs=[flow])

        with_prepared(self._runner, flow, preparation, start)

    def _rested(self) -> None:
        if self._runner.busy or self._sketcher.busy:
            self.update_at_rest()
        else:
            self.update()

    def _sketch(self) -> None:
        flow = current_flow()
        recipe = Recipe.of(flow)

        def show(turns: list[Mask]) -> None:
            if self._dragging:
                self._show(turns[-1], None)
                if Recipe.of(flow) != recipe:
                    self._sketch()

        if current_segmentation(flow) and (draft := self._serving(_one_frame(recipe))):
            turns = in_turns(lambda: draft.sketch(recipe.segmentation))
            self._sketcher.collect("Outlining", turns, 1, then=show, needs=[flow])

    def _show(self, mask: Mask, recipe: Recipe | None) -> None:
        flow = current_flow()
        self.preview, self._previewed, self.problem = mask, recipe, ""
        self._cleaned = mask if recipe else self._cleaned
        self._overlay.show_mask(mask, flow, PREVIEW_COLOUR, fill=FILL_OPACITY, surface=recipe is not None)
        self._hidden = current_segmentation(flow)
        set_visible(self._hidden, False)
        views.hide_walls(flow)
        views.show_frame(flow, mask.frame)
        self._changed()

    def _store(self, mask: Mask, recipe: Recipe, then: Callable[[], object]) -> None:
        flow = current_flow()

        def store(frames: list[Node]) -> None:
            self.drop_preview()
            views.show_surface(store_mask(mask, flow, recipe, frames))
            views.hide_walls(flow)
            views.show_frame(flow, mask.frame)
            then()

        if mask.every_frame is None:
            store([])
        else:
            frames = map(with_surface, moving_frames(mask))
            self._runner.collect(
                "Making the surfaces", frames, len(mask.every_frame), then=store, needs=[flow]
            )

    def _stop(self) -> None:
        self._dragging = False
        self._rest_timer.stop()
        self._cleaner.cancel()


def _one_frame(recipe: Recipe) -> Recipe:
    """A preview is of the chosen frame alone; the others follow on Apply."""
    return replace(recipe, segmentation=replace(recipe.segmentation, all_frames=False))
