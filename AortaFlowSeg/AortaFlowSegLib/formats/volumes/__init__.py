"""Files that hold whole volumes: NRRD and NIfTI."""
