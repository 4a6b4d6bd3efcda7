"""The metadata of photos: each kind of block, and the policy on what an archive keeps."""
