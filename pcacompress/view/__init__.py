"""The viewer: a local web server and a page for looking at archives in a browser.

`server` accepts a request, and `routes` answers it by calling the `album`. The album finds archives
in the `catalogue`, has `pictures` and `captions` describe them, and keeps thumbnails and facts in
the `cache`. The page's own files are in page/.
"""
