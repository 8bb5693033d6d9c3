"""The AortaFlowSeg panel."""
