from app.lesson import learn

learn.page()
