"""The patch codec: each small square of a picture is coded in one of many trained PCA bases.

The coefficients are trellis quantised and entropy coded. Start with shapes.py, which defines the
codec's terms. Each folder imports only from those below it:

    encoder/     chooses the model, the partition, the bases, the levels and the step
    decoder/     turns a payload's contents into pixels
    bitstream/   turns the encoder's choices into bytes and back
    transform/   turns pixels into coefficients and back
    models/      holds the trained tables that all the others use
    shapes.py    holds the sizes that the format fixes
"""
