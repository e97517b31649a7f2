<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ urn() }}</id>
  <title type="text">{{ status.title }} status</title>
  <author><name>{{ status.title }}</name></author>
  <updated>{{ status.updated_at.isoformat(timespec="seconds") }}</updated>
  <link rel="self" type="application/atom+xml" href="feed.xml"/>
  <link rel="alternate" type="text/html" href="index.html"/>
  {% for entry in entries %}
  <entry>
    <id>{{ urn(entry.about, entry.event) }}</id>
    <title type="text">{{ entry.title }}</title>
    <updated>{{ entry.at.isoformat(timespec="seconds") }}</updated>
    <link rel="alternate" type="text/html" href="index.html#event-{{ entry.about }}"/>
    <content type="text">{{ entry.text }}</content>
  </entry>
  {% endfor %}
</feed>
