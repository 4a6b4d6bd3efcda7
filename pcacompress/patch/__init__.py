"""The patch codec: a mixture of local PCA bases, trellis quantised and entropy coded.

Each folder imports only from those below it:

    encoder/     chooses: the model, the partition, the bases, the levels, the step
    decoder/     makes pixels from what a payload says
    bitstream/   turns those choices into bytes and back
    transform/   turns pixels into coefficients and back
    models/      the trained tables that all of them use
    shapes       the sizes that the format fixes, and the words for them
"""
