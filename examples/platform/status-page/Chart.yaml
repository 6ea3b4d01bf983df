apiVersion: v2
name: status-page
description: A web server that stands in for a chart of your own
version: 1.0.0
