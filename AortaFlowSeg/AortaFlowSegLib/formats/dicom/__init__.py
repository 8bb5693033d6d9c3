"""DICOM files: their headers, their pixels, and the stacks that they make up."""
