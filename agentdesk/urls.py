from runs.views import errors
from runs.views.routes import access, home, review, run

urlpatterns = [*access.urlpatterns, *home.urlpatterns, *run.urlpatterns, *review.urlpatterns]

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.broken
