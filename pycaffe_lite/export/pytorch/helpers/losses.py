"""Caffe's losses and scores. Labels are floats, as Caffe's blobs hold them."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


def with_slopes(value: Tensor, *pairs: tuple[Tensor, Tensor]) -> Tensor:
    """The value, whose gradient for each x of a pair is that pair's slopes.

    Some of Caffe's layers pass down another gradient than the true one.
    """
    line = sum(((x - x.detach()) * slopes.detach()).sum() for x, slopes in pairs)
    return value.detach() + line


def by_class(scores: Tensor, labels: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """A row of scores for each label."""
    rows = scores.movedim(axis, -1).reshape(-1, scores.size(axis))
    return rows, labels.flatten().long()


def divisor(mode: str, counts: Tensor, batch: int) -> Tensor | int:
    """`counts` is true for each label that is not ignored."""
    if mode == "VALID":
        return counts.sum().clamp(min=1)
    return {"FULL": counts.numel(), "BATCH_SIZE": batch, "NONE": 1}[mode]


def softmax_loss(
    scores: Tensor,
    labels: Tensor,
    axis: int = 1,
    ignore: int = -100,
    mode: str = "VALID",
) -> Tensor:
    rows, index = by_class(scores, labels, axis)
    total = functional.cross_entropy(rows, index, ignore_index=ignore, reduction="sum")
    return total / divisor(mode, index != ignore, math.prod(scores.shape[:axis]))


def infogain_loss(
    scores: Tensor,
    labels: Tensor,
    matrix: Tensor,
    axis: int = 1,
    ignore: int = -100,
    mode: str = "VALID",
) -> Tensor:
    rows, index = by_class(scores, labels, axis)
    counts = index != ignore
    gains = matrix.reshape(rows.size(1), -1)[index[counts]]
    total = -(gains * rows[counts].log_softmax(1)).sum()
    return total / divisor(mode, counts, math.prod(scores.shape[:axis]))


def logistic_loss(probabilities: Tensor, labels: Tensor) -> Tensor:
    own = probabilities.flatten(1).gather(1, labels.reshape(-1, 1).long())
    return -own.clamp(min=1e-20).log().mean()


def sigmoid_loss(
    scores: Tensor, targets: Tensor, ignore: int | None = None, mode: str = "BATCH_SIZE"
) -> Tensor:
    targets = targets.reshape_as(scores)
    counts = targets.trunc() != (math.nan if ignore is None else ignore)
    losses = functional.softplus(scores) - scores * targets
    return losses[counts].sum() / divisor(mode, counts, len(scores))


def euclidean_loss(a: Tensor, b: Tensor) -> Tensor:
    """Half the sum of squares, over the batch size alone."""
    return (a - b.reshape_as(a)).square().sum() / (2 * len(a))


def label_mask(scores: Tensor, labels: Tensor) -> Tensor:
    classes = torch.arange(scores.size(1), device=scores.device)
    return classes == labels.reshape(-1, 1).long()


def hinge_loss(scores: Tensor, labels: Tensor, power: int = 1) -> Tensor:
    x = scores.flatten(1)
    margins = (1 + torch.where(label_mask(x, labels), -x, x)).relu()
    return margins.pow(power).sum() / len(x)


def contrastive_loss(
    a: Tensor, b: Tensor, similar: Tensor, margin: float, legacy: bool = False
) -> Tensor:
    gaps, similar = (a - b).flatten(1), similar.reshape(-1, 1)
    squared = gaps.square().sum(1, keepdim=True)
    short = (margin - (squared if legacy else squared.sqrt())).relu()
    slope = -short.sign() if legacy else -short / (squared.sqrt() + 1e-4)
    loss = torch.where(similar, squared, short if legacy else short.square()).mean() / 2
    return with_slopes(loss, (gaps, gaps * torch.where(similar, 1, slope) / len(gaps)))


def accuracy(
    scores: Tensor, labels: Tensor, k: int = 1, axis: int = 1, ignore: int = -100
) -> Tensor:
    """The share of labels among the k highest scores. A tie counts against them."""
    rows, index = by_class(scores, labels, axis)
    rows, index = rows[index != ignore], index[index != ignore]
    rank = (rows >= rows.gather(1, index[:, None])).sum(1)
    return ((rank >= 1) & (rank <= k)).sum() / max(len(index), 1)


def class_accuracies(
    scores: Tensor, labels: Tensor, k: int = 1, axis: int = 1, ignore: int = -100
) -> Tensor:
    """As in Caffe, a class that the batch lacks scores 0."""
    rows, index = by_class(scores, labels, axis)
    chosen = [index == label for label in range(rows.size(1))]
    return torch.stack([accuracy(rows[x], index[x], k, 1, ignore) for x in chosen])


class CenterLoss(nn.Module):
    """Pulls each feature to its class's centre. The centres move by their own rule.

    That rule ignores the loss's weight, which is therefore divided out.
    """

    def __init__(
        self,
        classes: int,
        size: int,
        loss_weight: float,
        by_count: bool,
        l1: bool = False,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, size))
        self.loss_weight, self.by_count, self.l1 = loss_weight, by_count, l1

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        labels = labels.flatten().long()
        x, centres = x.reshape(len(labels), -1), self.weight[labels]
        gaps = x - centres
        loss = (gaps.abs().sum() if self.l1 else gaps.square().sum() / 2) / len(x)
        pull = gaps.sign() if self.l1 and self.weight.requires_grad else gaps
        n = (labels[:, None] == labels).sum(1, keepdim=True)
        share = (n if self.by_count else 1) / (n + 1) / self.loss_weight
        return with_slopes(loss, (x, pull / len(x)), (centres, -pull * share))


def add_margin(cosines: Tensor, labels: Tensor, margin: Tensor | float) -> Tensor:
    """AM-Softmax: the label's score gets the margin, if it then stays above 0."""
    chosen = label_mask(cosines.flatten(1), labels).view_as(cosines)
    return torch.where(chosen & (cosines > -margin), cosines + margin, cosines)


class GrowingMargin(nn.Module):
    """In pass t it is base + (1 + gamma * t) ** power - 1, within the limits."""

    passes: Tensor

    def __init__(
        self, base: float, gamma: float, power: float, limits: tuple[float, float]
    ) -> None:
        super().__init__()
        self.base, self.gamma, self.power, self.limits = base, gamma, power, limits
        self.register_buffer("passes", torch.tensor(0))

    def forward(self, cosines: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        growth = (1 + self.gamma * self.passes) ** self.power
        margin = (self.base + growth - 1).clamp(*self.limits)
        self.passes += 1
        return add_margin(cosines, labels, margin), margin[None]


def arc_margin(cosines: Tensor, labels: Tensor, margin: float) -> Tensor:
    """ArcFace: the label's angle gets the margin, if it then stays below pi."""
    chosen = label_mask(cosines, labels)
    cos = (cosines * chosen).sum(1, keepdim=True).clamp(max=1)
    sin = (1 - cos * cos).clamp(min=1e-30).sqrt()
    turned = cos * math.cos(margin) - sin * math.sin(margin)
    beyond = cos <= math.cos(math.pi - margin)
    own = torch.where(beyond, cos - margin * math.sin(margin), turned)
    return torch.where(chosen, own, cosines)


def combined_margin(
    cosines: Tensor, labels: Tensor, m1: float, m2: float, m3: float
) -> Tensor:
    """The label's score becomes cos(m1 * angle + m2) - m3."""
    chosen = label_mask(cosines, labels)
    angle = (cosines * chosen).sum(1, keepdim=True).acos()
    return torch.where(chosen, (m1 * angle + m2).cos() - m3, cosines)


def rescale_scores(
    scores: Tensor,
    labels: Tensor,
    positive: float,
    negative: float,
    shift: float = 0,
    if_positive: bool = False,
) -> Tensor:
    """One factor for the label's score, and another for the rest."""
    own = scores * positive + shift
    own = torch.where(scores > 0, own, scores) if if_positive else own
    return torch.where(label_mask(scores, labels), own, scores * negative)


class LargeMargin(nn.Module):
    """L-Softmax's scores, and the weight of the plain score in the label's.

    In pass t that weight is base * (1 + gamma * t) ** -power, and at least `least`.
    """

    passes: Tensor

    def __init__(
        self,
        size: int,
        classes: int,
        margin: int,
        base: float,
        gamma: float,
        power: float,
        least: float,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, size))
        self.margin, self.least = margin, least
        self.base, self.gamma, self.power = base, gamma, power
        self.register_buffer("passes", torch.tensor(0))

    def forward(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        self.passes += 1
        blend = self.base * (1 + self.gamma * self.passes) ** -self.power
        blend = blend.clamp(min=self.least)
        scores = x @ self.weight.T
        if self.margin > 1:
            gain = self.gain(x, self.weight[labels.flatten().long()])
            scores = scores + label_mask(scores, labels) * gain / (1 + blend)
        return scores, blend[None]

    def gain(self, x: Tensor, own: Tensor) -> Tensor:
        """|x| |w| psi(angle) minus the plain score."""
        length = x.norm(dim=1, keepdim=True) * own.norm(dim=1, keepdim=True) + 1e-9
        cos = (x * own).sum(1, keepdim=True) / length
        angle = cos.double().clamp(-1 + 1e-15, 1 - 1e-15).acos()
        k = (self.margin * angle / math.pi).floor()
        psi = ((-1) ** k * (self.margin * angle).cos() - 2 * k).to(x.dtype)
        gain: Tensor = length * (psi - cos)
        return gain


class SphereFace(LargeMargin):
    """A-Softmax. Each pass first gives the weight's rows a length of 1."""

    def forward(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        self.weight.data /= self.weight.data.norm(dim=1, keepdim=True)
        return super().forward(x, labels)

    def gain(self, x: Tensor, own: Tensor) -> Tensor:
        """|x| psi(angle) minus the plain score, with the gradient of Caffe's layer."""
        m, fixed, own = self.margin, x.detach(), own.detach()
        length = fixed.norm(dim=1, keepdim=True)
        cos = (fixed * own).sum(1, keepdim=True) / length
        angle = cos.double().clamp(-1, 1).acos().clamp(1e-9, math.pi - 1e-9)
        k = (m * angle / math.pi).floor()
        psi = ((-1) ** k * (m * angle).cos() - 2 * k).to(x.dtype)
        a = ((-1) ** k * m * (m * angle).sin() / angle.sin()).to(x.dtype)
        b = (psi - cos * a) / length
        slopes = (a * own + b * fixed) / torch.hypot(a, b) - own
        line = ((x - fixed) * slopes).sum(1, keepdim=True)
        gain: Tensor = length * (psi - cos) + line
        return gain


def class_contrastive_loss(
    distances: Tensor,
    labels: Tensor,
    margins: tuple[float, float],
    weights: tuple[float, float],
    outlier: float,
    hardest_only: bool = False,
) -> tuple[Tensor, Tensor]:
    """NormFace's, and the means of its terms. Pairs are for the label and the rest."""
    d = distances.flatten(1)
    own = label_mask(d, labels)
    pulled = torch.where(d < outlier, d, d.detach())
    pull = (pulled - margins[0]).clamp(max=outlier)
    excess = torch.where(own, pull, margins[1] - d).relu()
    terms = excess * torch.where(own, weights[0], weights[1])
    if hardest_only:  # The search starts from class 0, even if that is the label.
        rivals = terms.masked_fill(own & (torch.arange(d.size(1)).to(d) > 0), -math.inf)
        terms = terms * (own | label_mask(d, rivals.argmax(1)))
    means = torch.stack([excess[own].mean(), excess[~own].mean()])
    return terms.sum() / len(d), means.detach()


def class_triplet_loss(
    distances: Tensor,
    labels: Tensor,
    margin: float,
    weights: tuple[float, float],
    hardest_only: bool = False,
    always_pull: bool = False,
) -> tuple[Tensor, Tensor]:
    """NormFace's, and the mean distances. `weights` are for the label and the rest."""
    d = distances.flatten(1)
    own = label_mask(d, labels)
    terms = (d[own][:, None] + margin - d).relu().masked_fill(own, 0)
    if hardest_only:
        terms = terms * label_mask(d, terms.argmax(1))
    pulled = (terms > 0).any(1, keepdim=True) | always_pull
    slopes = torch.where(own, weights[0] * pulled, -weights[1] * (terms > 0))
    loss = with_slopes(weights[1] * terms.sum() / len(d), (d, slopes / len(d)))
    return loss, torch.stack([d[own].mean(), d[~own].mean()]).detach()
