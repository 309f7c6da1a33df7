"""What the net, the solver and the export need to know of a layer, so that none lists types."""

from __future__ import annotations

from typing import ClassVar, TypeAlias

Count: TypeAlias = tuple[int, int | None]  # the least and the most; None: no limit


class Traits:
    """The defaults suit a smooth function of one bottom, without parameters.

    A type states on its class where it differs. A trait that is no `ClassVar` may depend on the
    options, and is then set in `configure`. `tests/layer_types/test_traits.py` holds the traits
    against what each layer does.
    """

    # Bottoms and tops

    bottom_count: ClassVar[Count] = (1, 1)
    top_count: ClassVar[Count] = (1, 1)
    # The bottoms that have no gradient.
    label_bottoms: tuple[int, ...] = ()
    # The bottom that holds indices, flags or regions. `sample_values` makes valid ones.
    coded_bottom: int | None = None
    # The tops share the data of the first bottom.
    is_view: bool = False
    # Backward makes the bottom share the top's diff buffer, in place of its own.
    lends_diff: ClassVar[bool] = False
    # `compute` makes the tops anew and keeps none, so the next layer may write into them.
    fresh_tops: ClassVar[bool] = False
    # The axis of the tops whose size depends on the values of the bottoms.
    data_dependent_axis: ClassVar[int | None] = None
    # Axis 0 is time, and axis 1 is the batch.
    time_first: ClassVar[bool] = False
    # Row i of each bottom belongs to the same record.
    pairs_records: bool = True

    # Parameters and state

    # Their names in a state dict, in Caffe's order. Options may leave out the last ones. Empty if
    # it has none. A user's layer has none here, and its parameters are numbered.
    param_names: tuple[str, ...] = ()
    # It takes its sizes from the parameters anew in each pass, so a script may reshape them.
    follows_params: ClassVar[bool] = False
    # A forward pass may overwrite them.
    changes_params: bool = False
    # They are statistics of the data, which `accumulate` updates and no solver learns.
    keeps_statistics: ClassVar[bool] = False
    # The attributes that last from one pass to the next. Snapshots keep them.
    carried: ClassVar[tuple[str, ...]] = ()

    # The backward pass, and so what a later in-place layer can spoil

    reads_bottom: bool = False
    reads_top: bool = False
    # Backward is a rule of its own, and not the gradient of `compute`. A module trains by it.
    # A loss, and a layer that needs labels or overwrites learned parameters, need not say so.
    own_gradient: bool = False
    # Of its bottom, backward reads only on which side of these values each element lies.
    kinks: ClassVar[tuple[float, ...]] = ()
    # Backward multiplies each element of the top's diff by a slope, and does nothing else.
    is_activation: ClassVar[bool] = False
    # With the usual options, each element keeps its sign wherever a gradient passes.
    keeps_sign: ClassVar[bool] = False

    @property
    def spoils_itself(self) -> bool:
        """In place, its own forward pass overwrites what its backward pass needs."""
        return self.reads_bottom and not self.kinks

    # The function

    # The tops hold the values of the bottoms and no others, in another order or shape.
    moves_values: ClassVar[bool] = False
    # The least rounding error in a bottom can change a top by any amount.
    discontinuous: bool = False
    # It may give NaN or Inf for ordinary inputs, which a trained net does not send it.
    limited_domain: ClassVar[bool] = False
    # It may give zeros for a whole range of inputs, so zeros from it still say something.
    saturates: ClassVar[bool] = False
    # Its top holds probabilities of classes.
    gives_probabilities: ClassVar[bool] = False
    # Its top holds SSD's rows of detections, with the class -1 where nothing is found.
    detects: ClassVar[bool] = False

    # Its part in a net

    # Its top may be left out, and has the loss weight 1 by default.
    is_loss: ClassVar[bool] = False
    # The value of a loss at which it has stopped growing, though the scores have not.
    loss_cap: ClassVar[float | None] = None
    # It is a loss on the softmax of its first bottom. This block of its options has the `axis`.
    softmax_options: ClassVar[str] = ""
    # It is no loss, but scores or shapes results with the help of labels. Inference drops it,
    # unless it has only one bottom.
    needs_labels: bool = False
    # It is no loss, but its tops likewise sum up many values, and stand for no one record.
    summarizes: ClassVar[bool] = False
    # Its top is its bottom's prediction in another form. An export gives only the later of the two.
    restates: ClassVar[bool] = False
    # Its top mixes a prediction with other blobs, or makes a figure of it. An export gives both.
    merges: ClassVar[bool] = False

    # The world outside

    # It is a source that may fill a top only once, so what a layer writes there in place lasts.
    fills_once: ClassVar[bool] = False
    # It is a source whose data only a program can supply.
    fed_by_script: ClassVar[bool] = False
    writes_files: ClassVar[bool] = False
    # It runs a pycaffe layer, which works on NumPy arrays. Checking a net must not set it up.
    runs_user_code: ClassVar[bool] = False
    # Its code is not ours, so only running it shows its parameters and its function.
    is_foreign: ClassVar[bool] = False
