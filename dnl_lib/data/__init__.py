"""Downloads, a reader per data set, generated scenes, the store and augmentation."""
