"""The paper's velocity-based level set, and what makes it find the aorta."""
