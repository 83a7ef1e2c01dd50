"""Networks, augmentation, training and prediction."""
