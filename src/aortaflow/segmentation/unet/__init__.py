"""The U-Net, run by onnxruntime."""
