"""The Synth, PGT and Mixed data sets."""
