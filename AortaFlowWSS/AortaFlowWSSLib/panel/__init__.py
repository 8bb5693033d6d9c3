"""The AortaFlowWSS panel."""
