"""Tsetlin machines with a literal budget (Abeyrathna et al., 2023), from training to gates."""
