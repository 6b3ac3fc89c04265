"""The media feature: picture albums and music tracks."""

from appliance.registry.feature import Feature
from appliance.social.media import albums, music, pictures

FEATURE = Feature(
    routes=[
        albums.create_album,
        albums.edit_album,
        albums.delete_album,
        albums.list_own_albums,
        albums.list_albums,
        albums.read_album,
        music.add_track,
        music.list_own_tracks,
        music.delete_track,
        music.list_tracks,
        music.read_track,
        pictures.upload_picture,
        pictures.describe_picture,
        pictures.delete_picture,
        pictures.list_pictures,
        pictures.read_picture,
        pictures.download_picture,
        pictures.download_thumbnail,
    ],
    erasers=[albums.ALBUM, albums.TEXT.eraser, music.TRACK, pictures.PICTURE, pictures.TEXT.eraser],
    report_targets=[albums.TARGET, music.TARGET, pictures.TARGET],
    export_sections=[albums.EXPORT, music.EXPORT, pictures.EXPORT],
)
