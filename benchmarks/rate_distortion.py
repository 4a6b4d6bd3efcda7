"""BD-rates of the patch codec against JPEG, WebP, JPEG 2000 and AVIF, from real files.

python benchmarks/rate_distortion.py FOLDER [--plot curves.png] [--control cosines.npz]
"""

import hashlib
import io
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import PIL
from matplotlib.figure import Figure
from PIL import Image
from scipy.interpolate import PchipInterpolator

from pcacompress.archive import header_for, write_archive
from pcacompress.images.read import read_picture
from pcacompress.measure.peers import AVIF, JPEG, WEBP
from pcacompress.patch import decoder, encoder
from pcacompress.patch.models import Models, shipped_models
from pcacompress.samples import metrics
from pcacompress.system.threads import single_thread

OURS, CONTROL = "patch PCA", "cosine control"
QUALITIES = (1, 8, 16, 25, 37, 50, 63, 75, 84, 92, 100)
RANGES = {"PSNR": (28, 40), "SSIM": (7, 20)}


def ladder(file_format, options, qualities):
    return file_format, [{"quality": quality, **options} for quality in qualities]


def jpeg2000(decibels):
    return {"irreversible": True, "mct": 1, "quality_mode": "dB", "quality_layers": [decibels]}


AVIF_QUALITIES = (0, 8, 18, 30, 42, 54, 66, 76, 85, 93)
PEERS = {
    "JPEG": ladder("JPEG", JPEG.options, (2, 5, 10, 18, 30, 50, 70, 82, 90, 95, 98)),
    "WebP": ladder("WEBP", WEBP.options, (0, 3, 10, 25, 50, 75, 85, 92, 98)),
    "JPEG 2000": (
        "JPEG2000",
        [jpeg2000(db) for db in (22, 25, 28, 31, 34, 37, 40, 43, 46, 50, 60)],
    ),
    "AVIF": ladder("AVIF", AVIF.options, AVIF_QUALITIES),
    "AVIF speed 4": ladder("AVIF", {**AVIF.options, "speed": 4}, (0, 14, 34, 54, 74, 90)),
}


def point(size, picture, decoded):
    """Bytes, PSNR and SSIM, the last two in dB."""
    decoded, peak = decoded.reshape(picture.colour.shape), picture.layout.peak
    similarity = metrics.ssim(picture.colour, decoded, peak)
    return size, metrics.psnr(picture.colour, decoded, peak), -10 * np.log10(1 - similarity + 1e-12)


def peer_curve(picture, name):
    file_format, settings = PEERS[name]
    image = Image.fromarray(
        picture.colour.squeeze(2) if picture.layout.channels == 1 else picture.colour
    )
    for options in settings:
        file = io.BytesIO()
        image.save(file, file_format, **options)
        yield point(
            file.getbuffer().nbytes, picture, np.asarray(Image.open(file).convert(image.mode))
        )


def own_curve(picture, models):
    for quality in QUALITIES:
        payload = encoder.encode(picture.colour, picture.layout, quality, models=models)
        archive = write_archive(header_for(picture, "patch", quality), payload=payload)
        yield point(len(archive), picture, decoder.decode(payload, picture.layout, models=models))


def curves_of(path, peers, control, cache):
    """Every codec's points for one picture. The peers see bare pixels, so ours does too."""
    picture = read_picture(read_picture(path).colour)
    with single_thread():
        curves = {OURS: list(own_curve(picture, shipped_models()))}
        if control:
            curves[CONTROL] = list(own_curve(picture, Models(control.read_bytes())))
        for name in peers:
            key = hashlib.sha256(path.read_bytes() + repr((PEERS[name], PIL.__version__)).encode())
            kept = cache and cache / f"{key.hexdigest()}.json"
            if kept and kept.exists():
                curves[name] = json.loads(kept.read_text())
            else:
                curves[name] = list(peer_curve(picture, name))
                if kept:
                    kept.write_text(json.dumps(curves[name]))
    return curves


def rising(points, column):
    """Quality and log bytes of the points that no smaller file beats."""
    sizes, quality = np.array(sorted(points))[:, [0, column]].T
    keep = np.isfinite(quality) & (quality > np.maximum.accumulate(np.r_[-np.inf, quality[:-1]]))
    return quality[keep], np.log(sizes[keep])


def gap(points, reference, metric):
    """The mean difference in log bytes where both curves cover the metric's range, or NaN."""
    both = [rising(curve, 1 + list(RANGES).index(metric)) for curve in (points, reference)]
    low = max(RANGES[metric][0], *(quality[0] for quality, _ in both))
    high = min(RANGES[metric][1], *(quality[-1] for quality, _ in both))
    if high <= low:
        return np.nan
    own, other = (PchipInterpolator(*curve).integrate(low, high) for curve in both)
    return (own - other) / (high - low)


def report(curves):
    names = list(next(iter(curves.values())))
    pairs = [(OURS, name) for name in names[1:]]
    pairs += [(name, "JPEG") for name in names[1:] if name != "JPEG" and "JPEG" in names]
    print("| Codec | Against | PSNR | Luma SSIM | Worst picture in PSNR |\n|---|---|---|---|---|")
    for name, reference in pairs:
        gaps = {
            metric: np.array([gap(one[name], one[reference], metric) for one in curves.values()])
            for metric in RANGES
        }
        means = " | ".join(f"{np.expm1(np.nanmean(found)):+.1%}" for found in gaps.values())
        worst = np.nanargmax(gaps["PSNR"])
        note = f"{list(curves)[worst]}, {np.expm1(gaps['PSNR'][worst]):+.0%}"
        if missing := np.isnan(gaps["PSNR"]).sum():
            note += f" ({missing} not comparable)"
        print(f"| {name} | {reference} | {means} | {note} |")


def draw(curves, areas, path):
    """Mean quality at equal bits per pixel, wherever every picture's curve reaches."""
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    rates = np.geomspace(0.1, 2.5, 60)
    for column, (axes, metric) in enumerate(zip(figure.subplots(1, 2), RANGES, strict=True), 1):
        for name in next(iter(curves.values())):
            lines = [
                PchipInterpolator(*rising(one[name], column)[::-1], extrapolate=False)(
                    np.log(rates * area / 8)
                )
                for one, area in zip(curves.values(), areas, strict=True)
            ]
            axes.plot(rates, np.mean(lines, 0), label=name, linewidth=2.5 if name == OURS else 1.2)
        axes.set(xlabel="bits per pixel", ylabel=f"{metric} (dB)")
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--peer", "peers", multiple=True, type=click.Choice(list(PEERS)), default=list(PEERS)[:4]
)
@click.option("--control", type=Path, help="A model file trained with --cosines.")
@click.option("--plot", type=Path, default="rate_distortion.png", show_default=True)
@click.option("--cache", type=Path, help="A folder that keeps the peers' results between runs.")
@click.option("--each", is_flag=True, help="Also give each picture's PSNR BD-rates.")
@click.option("--decibels", nargs=2, type=float, default=RANGES["PSNR"], help="The PSNR range.")
def main(folder, peers, control, plot, cache, each, decibels):
    RANGES["PSNR"] = decibels
    paths = sorted(
        path for path in folder.iterdir() if path.suffix.lower() in Image.registered_extensions()
    )
    if cache:
        cache.mkdir(exist_ok=True)
    with ProcessPoolExecutor() as pool:
        jobs = {path.name: pool.submit(curves_of, path, peers, control, cache) for path in paths}
        curves = {name: job.result() for name, job in jobs.items()}
    report(curves)
    for name, one in curves.items() if each else ():
        print(
            name,
            *(f"{peer} {np.expm1(gap(one[OURS], one[peer], 'PSNR')):+.0%}" for peer in peers),
            sep="\t",
        )
    draw(curves, [np.prod(Image.open(path).size) for path in paths], plot)


if __name__ == "__main__":
    main()
