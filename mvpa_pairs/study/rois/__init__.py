"""From the [rois] of a config to a subject's masks."""
