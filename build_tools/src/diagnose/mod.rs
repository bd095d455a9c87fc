//! Tests of a finished tree, and checks of the machine.
