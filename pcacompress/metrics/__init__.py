"""How far a decoded picture is from its original: PSNR, SSIM and SSIMULACRA 2."""
