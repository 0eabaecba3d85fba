"""PyTorch pieces for the biases that can only be removed while a model trains.

They wrap your own towers, which return logits, and fit into your own training loop.
"""

from .._extras import needs_extra

with needs_extra("torch"):
    from .calibrators import AdaCalib, NeuralCalibration
    from .heads import ESMM, PAL, ESMMOutput, PriorCorrectionLayer
    from .losses import (
        delayed_feedback_loss,
        distillation_loss,
        esmm_loss,
        fake_negative_loss,
        inverse_propensity_loss,
    )
    from .online import Replay, freeze_all_but_embeddings

__all__ = [
    "ESMM",
    "PAL",
    "AdaCalib",
    "ESMMOutput",
    "NeuralCalibration",
    "PriorCorrectionLayer",
    "Replay",
    "delayed_feedback_loss",
    "distillation_loss",
    "esmm_loss",
    "fake_negative_loss",
    "freeze_all_but_embeddings",
    "inverse_propensity_loss",
]
