//! What CI systems need from a plan.
