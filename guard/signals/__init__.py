"""The signals, their thresholds and the profile that holds them."""
