use carteiro_store::catalogue::Certificate;
use http::Method;

use super::actions::{CertificateRenewal, NewCertificate};
use crate::Caller;
use crate::Fault::{CertificateInUse, CertificateNotFound, Taken};
use crate::Permission::{Operate, Oversee};
use crate::http_layer::call::{Answer, Call, created, deleted, ok};
use crate::http_layer::operation::Operation;

const CERTIFICATES: &str = "/v1/certificates";
const ONE_CERTIFICATE: &str = "/v1/certificates/{*name}";

pub(crate) fn operations() -> Vec<Operation> {
    vec![
        Operation::new(Method::POST, CERTIFICATES, "createCertificate", Operate, create)
            .summary("Keep one of the platform's client certificates")
            .description("A tenant's `certificate` and `certificate_urls` put it to use.")
            .takes::<NewCertificate>()
            .gives::<Certificate>(201, "What the certificate says of itself.")
            .fails(&[Taken]),
        Operation::new(Method::GET, CERTIFICATES, "listCertificates", Oversee, list)
            .summary("List the platform's certificates")
            .lists::<Certificate>("Newest first."),
        Operation::new(Method::GET, ONE_CERTIFICATE, "getCertificate", Oversee, get)
            .summary("Get a certificate")
            .gives::<Certificate>(200, "The certificate.")
            .fails(&[CertificateNotFound]),
        Operation::new(Method::PUT, ONE_CERTIFICATE, "renewCertificate", Operate, renew)
            .summary("Renew a certificate")
            .description("Every attempt that starts after the answer presents the new one, on every replica.")
            .takes::<CertificateRenewal>()
            .gives::<Certificate>(200, "The certificate as it is now.")
            .fails(&[CertificateNotFound]),
        Operation::new(Method::DELETE, ONE_CERTIFICATE, "deleteCertificate", Operate, delete)
            .summary("Delete a certificate")
            .gives_nothing(204, "Deleted.")
            .fails(&[CertificateNotFound, CertificateInUse]),
    ]
}

async fn create(caller: Caller, mut call: Call) -> Answer {
    let new = call.json().await?;
    created(call.api.create_certificate(&caller, new).await?)
}

async fn list(caller: Caller, call: Call) -> Answer {
    ok(call.api.certificates(&caller, call.query.paging()?).await?)
}

async fn get(caller: Caller, call: Call) -> Answer {
    ok(call.api.certificate(&caller, &call.key).await?)
}

async fn renew(caller: Caller, mut call: Call) -> Answer {
    let renewal = call.json().await?;
    ok(call.api.renew_certificate(&caller, &call.key, renewal).await?)
}

async fn delete(caller: Caller, call: Call) -> Answer {
    deleted(call.api.delete_certificate(&caller, &call.key).await?)
}
