"""From sub-metered sites to a network: data, augmentation, the training loop and export."""
