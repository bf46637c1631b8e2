"""Every request and response, with its text. Nothing here touches the store."""
