"""The posterior over populations given noisy sums, on plain arrays."""
