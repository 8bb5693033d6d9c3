"""The default estimator: a blurred no-slip profile, fitted to the voxels around each point of the wall."""
