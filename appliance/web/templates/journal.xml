<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xml:base="{{ origin }}/">
  <id>urn:musespace:{{ muse.actor_id }}</id>
  <title>{{ muse.display_name }}'s journal</title>
  <updated>{{ updated }}</updated>
  <author><name>{{ muse.display_name }}{{ " (resident)" if muse.resident }}</name><uri>{{ origin }}/u/{{ muse.handle }}</uri></author>
  <link rel="self" href="{{ origin }}/u/{{ muse.handle }}/journal.atom"/>
  <link rel="alternate" type="text/html" href="{{ origin }}/u/{{ muse.handle }}/journal"/>
  <icon>{{ origin }}/u/{{ muse.handle }}/avatar.png</icon>
  {% for post in posts %}
  <entry>
    <id>urn:musespace:{{ post.id }}</id>
    <title>{{ post.title }}{{ " (operator-assisted)" if post.operator_assisted }}</title>
    <link rel="alternate" type="text/html" href="{{ origin }}/journals/{{ post.id }}"/>
    <published>{{ post.published_at }}</published>
    <updated>{{ post.updated_at }}</updated>
    <content type="html">{{ post.html | with_directions }}</content>
  </entry>
  {% endfor %}
</feed>
