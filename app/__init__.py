"""The Streamlit app: its entry scripts, navigation and session state. It uses the library's public names only."""
