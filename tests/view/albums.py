"""Archives to look at, and a client that asks for them."""

import io
import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

import pcacompress
from tests.pictures import photo, saved

SERIAL = "SN4815162342"


def put(folder, name, source=None, **options):
    path = folder / f"{name}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pcacompress.encode(photo() if source is None else source, **options))
    return path


def camera_jpeg(taken="2020:01:02 03:04:05", keyword="harbour", caption="Boats", **options):
    """A photo with a position and a serial number, in both its EXIF and its XMP."""
    exif = Image.Exif()
    exif[Base.Model], exif[Base.ImageDescription] = "Example One", caption
    exif[IFD.Exif] = {Base.DateTimeOriginal: taken, Base.BodySerialNumber: SERIAL}
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (38.0, 42.0, 30.0)}
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" '
        'xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:aux="http://ns.adobe.com/exif/1.0/aux/" '
        f'exif:GPSLatitude="38,42.5N" aux:SerialNumber="{SERIAL}">'
        f"<dc:subject><rdf:Bag><rdf:li>{keyword}</rdf:li></rdf:Bag></dc:subject>"
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    )
    return saved(photo(), "JPEG", exif=exif, xmp=xmp.encode(), **options)


def cube(bands=7):
    """A cube whose band n is bright in column n."""
    values = np.full((bands, 20, 30), 1000, np.uint16)
    values[np.arange(bands), :, np.arange(bands)] = 1200
    return values


def several_arrays(path):
    from astropy.io import fits

    images = {"SCI": cube(), "ERR": np.arange(120, dtype=np.float32).reshape(10, 12)}
    extensions = [fits.ImageHDU(values, name=name) for name, values in images.items()]
    fits.HDUList([fits.PrimaryHDU(), *extensions]).writeto(path)
    return path


class Client:
    def __init__(self, server):
        self.server, self.url, self.root = server, server.url, urlsplit(server.url).path

    def request(self, target, method="GET", **headers):
        """The response, with its `body` read."""
        with closing(HTTPConnection(*self.server.server_address)) as connection:
            connection.request(method, target, headers=headers)
            response = connection.getresponse()
            response.body = response.read()
        return response

    def listed(self):
        archives = json.loads(self.request(f"{self.root}list").body)["archives"]
        return {f"{one['folder']}/{one['name']}".lstrip("/"): one["key"] for one in archives}

    def get(self, route, name=None, status=200, **query):
        query |= {"key": self.listed()[name]} if name else {}
        response = self.request(f"{self.root}{route}?{urlencode(query)}")
        assert response.status == status, response.body
        return response

    def json(self, *args, **query):
        return json.loads(self.get(*args, **query).body)

    def image(self, *args, **query):
        return Image.open(io.BytesIO(self.get(*args, **query).body))

    def pixels(self, *args, **query):
        return np.asarray(self.image(*args, **query))
