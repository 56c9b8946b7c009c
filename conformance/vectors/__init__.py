"""Known answers, measured by running clDNN and oneDNN on inputs made for this project, and their runners."""
