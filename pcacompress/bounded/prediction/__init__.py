"""The predictions, which the encoder and the decoder work out alike."""
