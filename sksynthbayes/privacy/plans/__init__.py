"""The choice of a synthesizer's measurements, and their execution."""
