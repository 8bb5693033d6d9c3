"""The scene and the panel of AortaFlowWSS. AortaFlowSeg, which loads first, finds the library."""
