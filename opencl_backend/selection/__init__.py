"""clDNN's kernel selector, as a pure function of a problem and a description of a device."""
