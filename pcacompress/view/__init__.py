"""Looking at archives in a browser.

`server` answers the page's requests by calling `library`, which finds archives in the `catalogue`,
has `pictures` and `captions` describe them, and keeps the small results in the `cache`.
"""
