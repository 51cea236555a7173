"""The sample, the store, augmentation and batches, and what the data sets' readers share."""
