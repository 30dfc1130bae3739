"""Tsetlin machines with a literal budget (Abeyrathna et al., 2023), from training to gates."""

from hdlgen.learn.tsetlin.learner import learn_tsetlin

__all__ = ["learn_tsetlin"]
